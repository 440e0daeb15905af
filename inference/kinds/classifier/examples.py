"""The example requests on a classifier's page."""

from registry.contract.kinds import Example

# A PNG of one red pixel, so that the example works with no file at hand.
_PIXEL = (
    "data:image/png;base64,"
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGMo0jcHAAHvANlp+q3TAAAAAElFTkSuQmCC"
)

TEXTS = Example(
    "/v1/classify",
    {"texts": ["A lovely wine."]},
    'texts = ["A lovely, dry white wine."]',
    fields='"texts": texts',
)
IMAGES = Example(
    "/v1/classify",
    {"images": [_PIXEL]},
    'picture = Image.new("RGB", (224, 224), "darkred")  # Or Image.open("photo.jpg")\n'
    'picture.save(file := io.BytesIO(), "PNG")',
    fields='"images": [base64.b64encode(file.getvalue()).decode()]',
    imports=("import base64", "import io", "from PIL import Image  # pip install pillow"),
)
