from inference.engine.text.replies import Part as Part
from inference.engine.text.replies import ReplyParser as ReplyParser
