from inference.engine.text.tools import FORMATS as FORMATS
