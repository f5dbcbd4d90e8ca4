from types import SimpleNamespace

import pynvml

from albumen.control.sensors import GpuSensor, Sensors


def test_samples_report_memory_latency_and_failures():
    sensors = Sensors()
    before, allocation = sensors.take_sample(), b"x" * 200_000_000
    sensors.record_photo(1, failed=False)
    sensors.record_photo(3, failed=True)
    after = sensors.take_sample()
    assert after.resident_bytes - before.resident_bytes > 0.9 * len(allocation)
    assert (after.latency_seconds, after.failure_rate, list(sensors.history)) == (2, 0.5, [before, after])


def test_failed_nvml_query_does_not_hide_other_values(monkeypatch):
    def reject_query(handle):
        raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)

    monkeypatch.setattr(pynvml, "nvmlInit", lambda: None)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetHandleByUUID", lambda uuid: "handle")
    monkeypatch.setattr(pynvml, "nvmlDeviceGetMemoryInfo", lambda handle: SimpleNamespace(used=1, total=4))
    monkeypatch.setattr(pynvml, "nvmlDeviceGetUtilizationRates", reject_query)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetTemperatureV", lambda handle, sensor: 61)
    assert GpuSensor("GPU-0").read_values() == (0.25, None, 61)
