"""Random array programs whose statements read, reduce, store and update through masks."""

import numpy as np

from tests.arrays.generator import Generator, Rejected


class MaskGenerator(Generator):
    def key(self, owner):
        """A subscript with a mask that comes from the array itself, so it fits at every size."""
        rank = self.array(owner).ndim
        first = self.random.randrange(rank)
        count = self.random.randint(1, rank - first)
        fixed = ["0"] * first + [":"] * count + ["-1"] * (rank - first - count)
        test = f"{owner}[{', '.join(fixed)}]"
        test = self.pick(test, test, f"np.flip({test})")
        mask = self.pick(f"{test} > 0", f"{test} != p", f"({test} < 3) & ({test} != 1)")
        before = [self.pick(":", ":", "0", "::-1") for _ in range(first)]
        after = [self.pick(":", "-1", "1:", "[0]") for _ in range(rank - first - count)]
        return ", ".join([*before, mask, *after[: self.random.randint(0, len(after))]])

    def selected(self, owner, key):
        own, other = f"{owner}[{key}]", f"np.flip({owner})[{key}]"
        text = self.pick(own, other, f"({own} * {other})", f"np.maximum({other}, {own} * 2)")
        return self.binary(text, 0) if self.random.random() < 0.3 else text

    def statement(self):
        owner, name = self.view(), f"v{len(self.arrays)}"
        key, choice = self.key(owner), self.random.random()
        if choice < 0.45:
            text = self.selected(owner, key)
            text = self.reduction(text, 0) if choice < 0.25 else text
            line = f"{name} = {text} * np.ones(1, bool)"
        else:
            place = self.array(f"{owner}[{key}]")
            source = self.pick(self.selected(owner, key), self.beside(place.shape, 0, into=True))
            if np.asarray(self.value(source)).dtype.kind == "f" and place.dtype.kind != "f":
                raise Rejected
            sign = "=" if place.dtype == bool else self.pick("=", "=", "+=", "-=")
            line = f"{owner}[{key}] {sign} {source}"
        self.run([line])
        self.arrays += [name] * (choice < 0.45)
        return [line]
