"""Recovers two spectral lines that an instrument has blurred into one."""

import numpy as np

import koksma

wavelengths = np.linspace(500, 600, 201)
spectrum = sum(
    height * np.exp(-(((wavelengths - line) / 5) ** 2)) for line, height in [(543, 1), (557, 0.6)]
)

# Each of 60 channels averages the spectrum with a Gaussian response.
channels = np.linspace(510, 590, 60)
response = np.exp(-(((channels[:, None] - wavelengths) / 9) ** 2))
response /= response.sum(axis=1, keepdims=True)
readings = response @ spectrum + 0.001 * np.random.default_rng(0).standard_normal(60)

model = koksma.fit(wavelengths, readings, operator=response, constraints=koksma.Bounds(low=0))

print(f"Estimated noise: {model.noise:.4f}")
print("Wavelength  Blurred  Recovered  True")
for wavelength in (535, 543, 550, 557, 565):
    blurred = np.interp(wavelength, channels, readings)
    true = np.interp(wavelength, wavelengths, spectrum)
    print(f"{wavelength:10}  {blurred:7.2f}  {model(wavelength):9.2f}  {true:4.2f}")
