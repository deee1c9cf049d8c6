"""The former home of `as_centred`."""

from linalg_pca.tables.passes import as_centred as as_centred
