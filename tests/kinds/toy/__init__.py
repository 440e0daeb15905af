"""A kind for the tests: two graphs, of which the second takes what the first gives."""

from inference.engine.kind import Kind
from registry.contract.kinds import TENSOR


class ToyKind(Kind):
    names = ("toy",)
    graphs = ("first", "second")

    def setting_groups(self, info):
        return (TENSOR,)

    def panels(self, info):
        return [self.panel("Toy", "toy.js", "toyPanel", width=info.metadata["width"])]

    def check(self, candidate):
        from inference.kinds.toy.chain import check

        return check(candidate)

    def load(self, spec, host):
        from inference.kinds.toy.chain import Chain

        return Chain(spec, host)


KIND = ToyKind()
