"""A discrete PID controller."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Terms:
    error: float = 0
    proportional: float = 0
    integral: float = 0
    derivative: float = 0
    output: float = 0


class PID:
    def __init__(self, proportional: float, integral: float, derivative: float, smoothing: float = 0.5) -> None:
        """The gains are per step. `smoothing` is the coefficient of the derivative's low-pass filter."""
        self._gains, self._smoothing = (proportional, integral, derivative), smoothing
        self._integral = self._slope = 0.0
        self._error: float | None = None

    def clamp_integral(self, minimum: float, maximum: float) -> None:
        """Keep the integral near the applied value when the actuator quantizes the output."""
        self._integral = min(max(self._integral, minimum), maximum)

    def compute_terms(self, error: float, minimum: float, maximum: float) -> Terms:
        """Advance one step. The output and the integral (for anti-windup) stay within `minimum` and `maximum`."""
        kp, ki, kd = self._gains
        error_change = 0 if self._error is None else error - self._error
        self._error, self._slope = error, self._smoothing * self._slope + (1 - self._smoothing) * error_change
        self._integral += ki * error
        self.clamp_integral(minimum, maximum)
        output = min(max(kp * error + self._integral + kd * self._slope, minimum), maximum)
        return Terms(error, kp * error, self._integral, kd * self._slope, output)
