"""The figures of the PVS-GEN paper, under our names for its methods."""

PUBLISHED_POR = {"ses": 0.53, "arima": 0.58, "svr": 0.70, "lstm": 0.74, "pvsgen": 0.83}
