"""The base class of the library's transformers."""

from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags


class FeatureTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin):
    """A transformer that names its features after its class and preserves float32 and float64."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
