from synthmark.cli import app

app(prog_name="synthmark")
