"""Prove the gate on a catalogue of broken and sound images."""
