"""How different two colours look, with normal vision and with each kind of dichromacy."""

import numpy as np
from matplotlib.colors import to_rgba_array

# Normal vision, and protanopia, deuteranopia and tritanopia as in Machado et al. (2009), on linear RGB.
VISIONS = np.array(
    [
        np.eye(3),
        [[0.1523, 1.0526, -0.2049], [0.1145, 0.7863, 0.0992], [-0.0039, -0.0481, 1.0520]],
        [[0.3673, 0.8606, -0.2280], [0.2801, 0.6725, 0.0474], [-0.0118, 0.0429, 0.9689]],
        [[1.2555, -0.0767, -0.1788], [-0.0784, 0.9308, 0.1476], [0.0047, 0.6914, 0.3039]],
    ]
)
# The two steps from linear RGB to Ottosson's Oklab.
CONES = np.array([[0.4122, 0.5363, 0.0514], [0.2119, 0.6807, 0.1074], [0.0883, 0.2817, 0.6300]])
OPPONENTS = np.array([[0.2105, 0.7936, -0.0041], [1.9780, -2.4286, 0.4506], [0.0259, 0.7828, -0.8087]])


def oklab(colours):
    """Visions x colours x 3. Black and white are 100 apart, and about 2 can just be seen."""
    rgb = to_rgba_array(colours)[:, :3]
    linear = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    seen = (linear @ VISIONS.transpose(0, 2, 1)).clip(0, 1)
    return 100 * np.cbrt(seen @ CONES.T) @ OPPONENTS.T


def distances(first, second):
    """Visions x first x second."""
    return np.linalg.norm(oklab(first)[:, :, None] - oklab(second)[:, None], axis=3)


def is_blue(colours):
    """From cyan to indigo."""
    _, a, b = oklab(colours)[0].T
    hue = np.degrees(np.arctan2(b, a)) % 360
    return (hue > 200) & (hue < 295) & (np.hypot(a, b) > 2)
