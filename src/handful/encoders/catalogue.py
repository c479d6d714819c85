"""Finding encoders by name, and choosing which to try."""

from dataclasses import dataclass
from pathlib import Path

from handful.data.dataset import Dataset
from handful.data.schema import Field, Schema
from handful.encoders.base import Encoder
from handful.encoders.language import is_english
from handful.encoders.pretrained import prepared
from handful.errors import HandfulError, listing
from handful.options import Options, as_list
from handful.registry import Registry
from handful.store.archive import State

_IMAGE_NETWORK = "handful.encoders.image_network:ImageNetwork"
_TEXT_NETWORK = "handful.encoders.text_network:TextNetwork"

ENCODERS: Registry[type[Encoder]] = Registry(
    "encoder",
    {
        "dinov2-small": _IMAGE_NETWORK,
        "resnet-50": _IMAGE_NETWORK,
        "pixels": "handful.encoders.pixels:Pixels",
        "texture": "handful.encoders.texture:Texture",
        "visual-words": "handful.encoders.visual_words.encoder:VisualWords",
        "e5-small-v2": _TEXT_NETWORK,
        "minilm": _TEXT_NETWORK,
        "multilingual-minilm": _TEXT_NETWORK,
        "ngrams": "handful.encoders.ngrams:Ngrams",
        "word-pairs": "handful.encoders.ngrams:WordPairs",
        "rocket": "handful.encoders.series.rocket:Rocket",
        "quantiles": "handful.encoders.series.quantiles:Quantiles",
        "band-powers": "handful.encoders.series.bands:BandPowers",
        "pretreatments": "handful.encoders.spectra:Pretreatments",
        "table": "handful.encoders.table:TableEncoder",
    },
)


@dataclass(frozen=True)
class Lineup:
    """Encoders that work together: for each, its name and the columns it reads."""

    members: tuple[tuple[str, tuple[Field, ...]], ...]
    in_reserve: bool = False
    """Tried only if those before it leave room to do better."""


def lineups(data: Dataset, options: Options) -> list[Lineup]:
    """The alternatives to compare. `a+b` names one that holds both; columns that it cannot read keep their default."""
    found = _lineups(data, options)
    if (options.words or options.merge) and not any(
        name == "visual-words" for each in found for name, _ in each.members
    ):
        raise HandfulError("--words and --merge are for photos as visual words; add --encoder visual-words")
    return found


def _lineups(data: Dataset, options: Options) -> list[Lineup]:
    fields = data.schema.inputs()
    defaults = {field: _defaults(field, data, options) for field in fields}
    if not (named := as_list(options.encoder)):
        first = _lineup({field: usual for field, (usual, _) in defaults.items()})
        if not any(reserve for _, reserve in defaults.values()):
            return [first]
        return [first, _lineup({field: usual + reserve for field, (usual, reserve) in defaults.items()}, True)]

    found = []
    for choice in named:
        names = [choice] if Path(choice).is_dir() else choice.split("+")
        kinds = {name: encoder_class(name).kinds for name in names}
        for name in names:
            if not data.schema.inputs(*kinds[name]):
                raise HandfulError(
                    f"the encoder {name} reads {listing(kinds[name])}, but the inputs are "
                    f"{listing(dict.fromkeys(field.kind for field in fields))}; choose another, or add one with --use"
                )
        found.append(_lineup({f: [n for n in names if f.kind in kinds[n]] or defaults[f][0] for f in fields}))
    return found


def _defaults(field: Field, data: Dataset, options: Options) -> tuple[list[str], list[str]]:
    """The usual encoders for a column, and those in reserve."""
    quick = options.effort == "quick"
    if field.kind == "image":
        return (["visual-words", "texture", "pixels"], []) if quick else (["dinov2-small"], ["resnet-50"])
    if field.kind == "series":
        return ["rocket", "quantiles", "band-powers"], []
    if field.kind == "spectrum":
        return ["pretreatments"], []
    if field.kind != "text":
        return ["table"], []
    if quick:
        return ["ngrams"], []
    if is_english(data.inputs[field.name].tolist()):
        return ["e5-small-v2", "word-pairs"], ["minilm"]
    return ["multilingual-minilm", "word-pairs"], ["ngrams"]


def _lineup(names: dict[Field, list[str]], in_reserve: bool = False) -> Lineup:
    readers: dict[str, list[Field]] = {}
    for field, own in names.items():
        for name in own:
            readers.setdefault(name, []).append(field)
    members: list[tuple[str, tuple[Field, ...]]] = []
    for name, fields in readers.items():
        members += [(name, tuple(fields))] if encoder_class(name).joint else [(name, (field,)) for field in fields]
    return Lineup(tuple(members), in_reserve)


def unsupervised_encoders(data: Dataset, options: Options) -> list[Encoder]:
    """For work without labels, where nothing can be compared: all the named encoders together, else the usual ones."""
    members = dict.fromkeys(member for each in lineups(data, options) if not each.in_reserve for member in each.members)
    return [encoder_class(name).variants(name, fields, options, classes=False)[0] for name, fields in members]


def encoder_class(name: str) -> type[Encoder]:
    """A name with a slash, or a folder, is a Hugging Face model."""
    if name not in ENCODERS and ("/" in name or Path(name).is_dir()):
        return ENCODERS["minilm" if "tokenizer" in prepared(name) else "dinov2-small"]
    return ENCODERS[name]


def store_encoder(encoder: Encoder) -> State:
    """`kind` names the code that restores it, which for a Hugging Face model is a built-in encoder's."""
    kind = encoder.name if encoder.name in ENCODERS else "minilm" if "text" in encoder.kinds else "dinov2-small"
    return {"kind": kind, "columns": [field.name for field in encoder.fields], "state": encoder.state()}


def restore_encoder(stored: State, schema: Schema) -> Encoder:
    fields = {field.name: field for field in schema.inputs()}
    return ENCODERS[stored["kind"]].restore([fields[name] for name in stored["columns"]], stored["state"])
