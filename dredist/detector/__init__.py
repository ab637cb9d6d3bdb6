"""The outlier score, its parts and its calibration."""
