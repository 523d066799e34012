"""MNE keeps every value in SI units, which the kind of sensor implies."""

VOLTAGE_SENSORS = ("eeg", "eog", "ecg", "emg", "seeg", "ecog", "dbs", "bio")
SI_UNITS = dict.fromkeys(VOLTAGE_SENSORS, "V") | {"mag": "T", "ref_meg": "T", "grad": "T/m"}
SI_FACTORS = {"V": 1.0, "mV": 1e-3, "µV": 1e-6, "nV": 1e-9}
