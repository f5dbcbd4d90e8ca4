"""Every model that Albumen can run. To add a network, write its file in `networks/` and list it here."""

from functools import partial

from ..errors import ModelError
from ..network import ModelOutput
from .descriptors import HubFile, MatteContract, ModelDescriptor

describe_ddcolor = partial(ModelDescriptor, network="ddcolor:DDColorNetwork", outputs=("chroma",))
describe_matte = partial(
    ModelDescriptor, network="matte:MatteNetwork", outputs=("matte",), configuration=MatteContract()
)

BUILTIN = ModelDescriptor(
    "builtin",
    "Albumen's built-in model",
    "builtin:BuiltinNetwork",
    ("chroma", "matte", "features", "groups"),
    HubFile(
        "facebook/dinov2-small",
        "model.safetensors",
        "ed25f3a31f01632728cabb09d1542f84ab7b0056",
        88_249_960,
        "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    ),
    assets=("colour.onnx", "matte.onnx"),
    license="Apache-2.0; trained partly on photos that are licensed for research only",
)

STAGE_MODELS = (
    ModelDescriptor("dust", "The dust detector", "tiled:TiledNetwork", assets=("dust.onnx",)),
    ModelDescriptor("fade", "The fading estimator", "fading:FadingNetwork", assets=("fade.npz",)),
    ModelDescriptor("edge-context", "The matte refiner", "tiled:TiledNetwork", assets=("edge-context.onnx",)),
    ModelDescriptor("edge-detail", "The matte upsampler", "tiled:TiledNetwork", assets=("edge-detail.onnx",)),
    ModelDescriptor("face-probe", "The face locator", "face_probe:FaceProbeNetwork", assets=("face-probe.npy",)),
)
"""Bundled models that stages use, and that users do not select."""

_PUBLISHED_MODELS = (
    describe_ddcolor(
        "ddcolor",
        "DDColor",
        weights=HubFile(
            "piddnad/ddcolor_modelscope",
            "pytorch_model.bin",
            "060f67494e31883a4b13cb27f889f3154847ada4",
            911_914_869,
            "d81711971ec59200da26d5e8a1afae8dd3778d495ea8ad7a7dadc769f403f7e7",
        ),
        configuration="large",
    ),
    describe_ddcolor(
        "ddcolor-artistic",
        "DDColor artistic",
        weights=HubFile(
            "piddnad/ddcolor_artistic",
            "pytorch_model.bin",
            "aa10f72fffc89a6658e37b48556050b4d9a26f63",
            911_914_869,
            "5a076e84efce59848394f572a105f7b78f7f6e917f615d1ee88537241b96dca3",
        ),
        configuration="large",
    ),
    describe_ddcolor(
        "ddcolor-tiny",
        "DDColor tiny",
        weights=HubFile(
            "piddnad/ddcolor_paper_tiny",
            "pytorch_model.bin",
            "cf9fd99c1d7472689ec7413441c1b799a51866a3",
            220_372_845,
            "8a1277bc90a1bfbb6d2d83933a9a6bc821931879ca93e26e4fcec12165d41fce",
        ),
        configuration="tiny",
    ),
    describe_matte(
        "birefnet-lite",
        "BiRefNet lite",
        weights=HubFile(
            "studioludens/birefnet-lite-512",
            "onnx/model.onnx",
            "4a3c40c36c94093cc1e724d9ea428b8fa4b57dc7",
            191_877_254,
            "1cb0fb360dadd15af77c639085d77a9df67db0c64315560c3de005f676345ac2",
        ),
        license="MIT",
        configuration=MatteContract(512, "logits"),
    ),
    describe_matte(
        "birefnet",
        "BiRefNet",
        weights=HubFile(
            "onnx-community/BiRefNet-ONNX",
            "onnx/model.onnx",
            "534d3c82d3bb8b2f0867db6dfbc3a525b8e42f67",
            972_666_916,
            "58f621f00f5d756097615970a88a791584600dcf7c45b18a0a6267535a1ebd3c",
        ),
        license="MIT",
        configuration=MatteContract(1024, "logits", peak_bytes=7_500_000_000),
    ),
    describe_matte(
        "rmbg-2.0",
        "RMBG-2.0",
        weights=HubFile(
            "briaai/RMBG-2.0",
            "onnx/model.onnx",
            "5df4c9c76d8170882c34f6986e848ee07fd0ba43",
            1_024_331_469,
            "5b486f08200f513f460da46dd701db5fbb47d79b4be4b708a19444bcd4e79958",
        ),
        license="CC BY-NC 4.0 (non-commercial)",
        configuration=MatteContract(1024, "matte", peak_bytes=7_000_000_000),
        terms="BRIA AI licenses RMBG-2.0 for non-commercial use only (CC BY-NC 4.0). To download it, accept its "
        "terms at https://huggingface.co/briaai/RMBG-2.0 and give an access token of that account.",
    ),
    describe_matte(
        "u2net",
        "U²-Net",
        weights=HubFile(
            "BritishWerewolf/U-2-Net",
            "onnx/model.onnx",
            "c08042b462485d8597c89d3ce831d00be8582c5c",
            175_997_641,
            "8d10d2f3bb75ae3b6d527c77944fc5e7dcd94b29809d47a739a7a728a912b491",
        ),
        configuration=MatteContract(320, "matte", normalizes_range=True, peak_bytes=1_000_000_000),
    ),
)

MODELS = {descriptor.name: descriptor for descriptor in (BUILTIN, *_PUBLISHED_MODELS)}
"""The models that users can select."""

CUSTOM_FILE_DESCRIPTORS = {"chroma": describe_ddcolor, "matte": describe_matte}
"""For each output, how to describe a file that a user selects by path."""


def get_descriptor(name: str) -> ModelDescriptor:
    if name not in MODELS:
        raise ModelError(f"There is no such model as {name!r}. Choose one of: {', '.join(MODELS)}.")
    return MODELS[name]


def list_model_names(output: ModelOutput) -> list[str]:
    return [name for name, descriptor in MODELS.items() if output in descriptor.outputs]


def list_hub_files() -> list[tuple[ModelDescriptor, HubFile]]:
    return [(descriptor, descriptor.weights) for descriptor in MODELS.values() if descriptor.weights]


def find_descriptor(sha256: str) -> ModelDescriptor | None:
    return next((descriptor for descriptor, weights in list_hub_files() if weights.sha256 == sha256), None)
