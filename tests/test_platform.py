import subprocess
import sys


def test_windows_gets_a_clear_error():
    code = "import sys; sys.platform = 'win32'; import synthmark"
    ran = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "ImportError: synthmark runs on Linux and macOS, and not on Windows" in ran.stderr
