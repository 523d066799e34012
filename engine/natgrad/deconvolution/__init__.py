"""Blind deconvolution with matrix FIR filters (section 8 of the paper)."""
