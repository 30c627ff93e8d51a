"""What the library's transformers share."""

from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags


class FeatureTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin):
    """It makes new features, named after its class, in the precision of its input."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
