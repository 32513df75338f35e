"""Pure, jittable functions over arrays. Shapes name their axes, and the batch axis is last:

V: words of an image.  B: images.  K: words of a trial.  N: trials of all B images.
"""
