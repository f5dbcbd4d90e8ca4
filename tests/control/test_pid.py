import pytest

from albumen.control.pid import PID


def test_integral_removes_steady_state_error():
    pid, output = PID(0.15, 0.8, 0.05), 0
    for _ in range(12):
        output = pid.compute_terms(3 - output, 0, 10).output
    assert output == pytest.approx(3, abs=0.01)


def test_saturation_does_not_wind_up_integral():
    pid = PID(0.15, 0.8, 0.05)
    for _ in range(1000):
        pid.compute_terms(5, 0, 2)
    assert pid.compute_terms(-1, 0, 2).output < 1.2


def test_derivative_is_low_pass_filtered():
    pid = PID(0, 0, 1, smoothing=0.5)
    assert [pid.compute_terms(error, -9, 9).derivative for error in (0, 4, 4, 4)] == [0, 2, 1, 0.5]
