"""A model folder to a SavedModel or to CTranslate2."""
