"""Find the samples that leak between domains: equal samples, near copies and shared groups."""

from epidg.data.leaks.images import THUMBNAIL, of_images, thumbnails_of
from epidg.data.leaks.keys import Overlaps, merged, of_groups, of_keys
from epidg.data.leaks.rows import among, hashes_of, of_rows

__all__ = [
    "THUMBNAIL",
    "Overlaps",
    "among",
    "hashes_of",
    "merged",
    "of_groups",
    "of_images",
    "of_keys",
    "of_rows",
    "thumbnails_of",
]
