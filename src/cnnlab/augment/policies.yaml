# Named policies. Each is a list of transforms, in the format of `augment.policy`.
none: []

flip:
  - &flip HorizontalFlip

rotate:
  - Affine: {rotate: [-15, 15], p: 1}

zoom:
  - Affine: {scale: [0.8, 1.25], keep_ratio: true, p: 1}

shift:
  - Affine: {translate_percent: [-0.1, 0.1], p: 1}

# Crops up to 15% from each edge, and resizes to the original size.
crop:
  - CropAndPad: {percent: [-0.15, 0], sample_independently: true, keep_size: true, p: 1}

noise:
  - GaussNoise: {std_range: [0, 0.06], p: 1}

# Small enough to preserve the label of a digit.
affine:
  - Distort: {rotation: 10, shear: 0.14, scale: 0.1, shift: 0.08}

# For labels that are invariant to a horizontal flip.
photos:
  - KerasAffine: {rotation: 15, shift: 0.12, zoom: 0.25}
  - *flip
  - RandomBrightnessContrast: {p: 0.8}

# The Siamese paper's distortions. Its shift is 2 of 105 pixels.
koch:
  - Distort: {rotation: 10, shear: 0.3, scale: 0.2, shift: 0.019, each: 0.5}

# For handwriting and drawings.
strokes:
  - Distort: {rotation: 10, shear: 0.14, scale: 0.14, shift: 0.05}
