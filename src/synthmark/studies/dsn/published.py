"""The accuracies in the DSN paper. The first entry of each table holds its headings."""

PUBLISHED = {
    "Table 4": {
        "": ["M-RNN", "OCNN-DAE", "BIRCH", "SRAGL-AWCL", "SAR-ATR", "LSTM", "FCDD", "DSN"],
        "Stocks": [0.652, 0.573, 0.769, 0.793, 0.687, 0.738, 0.809, 0.834],
        "EURUSD": [0.689, 0.648, 0.781, 0.843, 0.714, 0.751, 0.812, 0.861],
        "Production": [0.552, 0.598, 0.832, 0.672, 0.541, 0.630, 0.761, 0.956],
        "Transmission": [0.627, 0.653, 0.845, 0.836, 0.550, 0.641, 0.862, 0.961],
        "Dispatch": [0.705, 0.725, 0.893, 0.878, 0.689, 0.733, 0.792, 0.950],
        "Substation": [0.769, 0.740, 0.927, 0.963, 0.702, 0.885, 0.691, 0.964],
        "Charging": [0.918, 0.892, 0.948, 0.942, 0.711, 0.904, 0.918, 0.949],
    },
    "Table 5": {
        "": ["DSN", "without TAM", "without VDM", "without either"],
        "Production": [0.956, 0.674, 0.803, 0.613],
        "Transmission": [0.961, 0.643, 0.792, 0.626],
        "Dispatch": [0.950, 0.685, 0.785, 0.580],
        "Substation": [0.964, 0.693, 0.700, 0.621],
        "Charging": [0.947, 0.662, 0.829, 0.653],
    },
}
