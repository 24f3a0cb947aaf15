"""The building blocks of the types that users write in their files."""

from typing import Annotated

from msgspec import Meta, Struct

Word = Annotated[str, Meta(min_length=1)]


class StrictStruct(Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    pass
