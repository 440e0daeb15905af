import msgspec


class ClassifierFacts(msgspec.Struct, frozen=True, kw_only=True):
    takes: str  # "images" or "texts".
