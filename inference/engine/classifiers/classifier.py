from inference.engine.servable import Servable


class Classifier(Servable):
    pass
