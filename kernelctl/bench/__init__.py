"""Timing, statistics, baselines, machine limits, traces and tuning."""
