"""Each one-stage family in plain torch with seeded weights: heads, decoding, losses and export."""

import warnings

import torch
from torch import nn
from torch.nn import functional
from torchvision import ops

CLASSES, BINS, SIZE = 5, 8, (64, 96)
STRIDES = (8, 16, 32)
ANCHORS = torch.tensor(
    [10, 13, 16, 30, 33, 23, 30, 61, 62, 45, 59, 119, 116, 90, 156, 198, 373, 326]
)
ANCHORS = ANCHORS.view(3, 3, 2)
SPLITS = {  # each level's last layers, and the terms in their channels
    "yolov3": [{"box": 4, "objectness": 1, "class": CLASSES}],
    "yolov5": [{"box": 4, "objectness": 1, "class": CLASSES}],
    "yolox": [{"box": 4}, {"objectness": 1}, {"class": CLASSES}],
    "yolov8": [{"box": 4 * 16}, {"class": CLASSES}],
    "nanodet": [{"class": CLASSES, "box": 4 * BINS}],
    "nanodet_plus": [{"class": CLASSES, "box": 4 * BINS}],
}
ACTIVATIONS = {
    "yolov3": lambda: nn.LeakyReLU(0.1),
    "nanodet": nn.Hardswish,
    "nanodet_plus": nn.ReLU6,
}


def block(inputs, outputs, kernel=3, stride=1, activation=ACTIVATIONS["yolov3"]):
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs, momentum=1), activation())


class Residual(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)


class Darknet53(nn.Module):
    """YOLOv3's backbone and neck, layer for layer; `width` is 32 in the original."""

    def __init__(self, width):
        super().__init__()
        self.stem, self.stages = block(3, width), nn.ModuleList()
        for count in (1, 2, 8, 8, 4):
            units = [
                Residual(block(2 * width, width, 1), block(width, 2 * width)) for _ in range(count)
            ]
            self.stages.append(nn.Sequential(block(width, 2 * width, stride=2), *units))
            width *= 2
        self.widths, self.necks, self.ups = (
            [width // 8, width // 4, width // 2],
            nn.ModuleList(),
            nn.ModuleList(),
        )
        for half, inputs in zip(
            self.widths[::-1], (width, 3 * width // 4, 3 * width // 8), strict=True
        ):
            pairs = [[block(half, 2 * half), block(2 * half, half, 1)] for _ in range(2)]
            self.necks.append(nn.Sequential(block(inputs, half, 1), *pairs[0], *pairs[1]))
            self.ups.append(nn.Sequential(block(half, half // 2, 1), nn.Upsample(scale_factor=2)))

    def forward(self, x):
        maps, levels = [self.stem(x)], []
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        for number, neck in enumerate(self.necks):
            x = maps[-1 - number]
            levels.append(
                neck(torch.cat([self.ups[number - 1](levels[-1]), x], 1) if number else x)
            )
        return levels[::-1]


class Pyramid(nn.Module):
    widths = (8, 12, 16)

    def __init__(self):
        super().__init__()
        first = nn.Sequential(block(3, 8, stride=4), block(8, 8, stride=2))
        self.stages = nn.ModuleList([first, block(8, 12, stride=2), block(12, 16, stride=2)])

    def forward(self, x):
        return [x := stage(x) for stage in self.stages]


class OneStage(nn.Module):
    """`form` is "decoded" or "raw", as the family's own exporters offer."""

    def __init__(self, family, form, width=4):
        super().__init__()
        torch.manual_seed(1)
        self.family, self.form = family, form
        self.anchors = 3 if family in ("yolov3", "yolov5") else 1
        self.body = Darknet53(width) if family == "yolov3" else Pyramid()
        activation = ACTIVATIONS.get(family, nn.SiLU)
        self.heads = nn.ModuleList(
            nn.ModuleList(
                nn.Sequential(
                    block(width, 2 * width, activation=activation),
                    nn.Conv2d(2 * width, self.anchors * sum(split.values()), 1),
                )
                for split in SPLITS[family]
            )
            for width in self.body.widths
        )
        with torch.no_grad():
            for norm in (m for m in self.modules() if isinstance(m, nn.BatchNorm2d)):
                norm.weight.uniform_(0.5, 1.5)
            if family == "yolox":
                for head in self.heads:
                    head[0][1].bias[2:] += 1.5  # boxes of several cells, so that they overlap
            self.logits(torch.rand(4, 3, *SIZE) * (255 if family == "yolox" else 2))
        self.eval()

    def logits(self, image):
        """For each level and term: (anchors, height, width, channels)."""
        levels = []
        for features, head in zip(self.body(image), self.heads, strict=True):
            levels.append({})
            for branch, split in zip(head, SPLITS[self.family], strict=True):
                maps = branch(features)[0]
                maps = maps.reshape(self.anchors, -1, *maps.shape[1:]).permute(0, 2, 3, 1)
                levels[-1] |= dict(zip(split, maps.split([*split.values()], -1), strict=True))
        return levels

    def rows(self, image):
        """Everything by row: the terms' logits, and level, stride, cell, anchor size and box."""
        tables = []
        for number, terms in enumerate(self.logits(image)):
            code, stride = terms["box"], STRIDES[number]
            y, x = torch.meshgrid(*map(torch.arange, code.shape[1:3]), indexing="ij")
            cell = torch.stack([x, y], -1).to(code).expand(self.anchors, -1, -1, -1)
            prior = ANCHORS[number, : self.anchors, None, None].to(code).expand_as(cell)
            known = {"cell": cell, "prior": prior, "box": self.decoded(code, cell, prior, stride)}
            known |= {"level": torch.full_like(cell[..., :1], number), "code": code}
            tables.append({key: t.flatten(0, 2) for key, t in (terms | known).items()})
        return tables

    def decoded(self, code, cell, prior, stride):
        if code.shape[-1] > 4:
            shares = code.reshape(*code.shape[:-1], 4, -1).softmax(-1)
            sides = shares @ torch.arange(shares.shape[-1]).to(code) * stride
            offset = {"yolov8": stride / 2, "nanodet": (stride - 1) / 2, "nanodet_plus": 0}
            centre = cell * stride + offset[self.family]
            return torch.cat([centre - sides[..., :2], centre + sides[..., 2:]], -1)
        shift, growth = code[..., :2], code[..., 2:]
        centre, size = {
            "yolov3": lambda: (shift.sigmoid(), growth.exp() * prior),
            "yolov5": lambda: (shift.sigmoid() * 2 - 0.5, (growth.sigmoid() * 2) ** 2 * prior),
            "yolox": lambda: (shift, growth.exp() * stride),
        }[self.family]()
        centre = (centre + cell) * stride
        return torch.cat([centre - size / 2, centre + size / 2], -1)

    def forward(self, image):
        if self.form == "raw" and self.anchors > 1:
            levels = [torch.cat([*terms.values()], -1)[None] for terms in self.logits(image)]
            darknet = [level.permute(0, 1, 4, 2, 3).flatten(1, 2) for level in levels[::-1]]
            return darknet if self.family == "yolov3" else levels
        tables = self.rows(image)
        if self.family == "nanodet":
            return [t["class"].sigmoid()[None] for t in tables] + [t["code"][None] for t in tables]
        table = joined(tables[::-1] if self.family == "yolov3" else tables)
        shares = [table[term].sigmoid() for term in ("objectness", "class") if term in table]
        if self.family == "nanodet_plus":
            return torch.cat([*shares, table["code"]], 1)[None]
        box = (
            table["code"] if self.form == "raw" else ops.box_convert(table["box"], "xyxy", "cxcywh")
        )
        output = torch.cat([box, *shares], 1)[None]
        return output.transpose(1, 2) if self.family == "yolov8" else output

    def layers_of(self, term, level):
        """The last weight, the rows of it that the term sees, and the weight before."""
        term = "box" if term == "dfl" else term
        for branch, split in zip(self.heads[level], SPLITS[self.family], strict=True):
            if term in split:
                rows = [name == term for name, count in split.items() for _ in range(count)]
                return branch[1].weight, torch.tensor(rows * self.anchors), branch[0][0].weight
        raise KeyError(term)

    def losses(self, row, others, goal, label):
        """Of the candidates `row`, as each family's training code has them."""
        family, box = self.family, row["box"]
        iou = ops.box_iou(box, goal[None]).detach()
        wanted = functional.one_hot(label, CLASSES).to(box).expand(len(box), -1)
        goals, stride = goal.expand_as(box), 8 * 2 ** row["level"]

        def entropy(logits, target):
            return functional.binary_cross_entropy_with_logits(logits, target, reduction="none")

        terms = {"class": entropy(row["class"], wanted * (1 if self.anchors > 1 else iou))}
        if "objectness" in row:
            terms["objectness"] = entropy(
                row["objectness"], iou if family == "yolov5" else iou * 0 + 1
            )
        if family == "yolov3":
            centre, size = ops.box_convert(goals, "xyxy", "cxcywh").chunk(2, 1)
            by_centre = entropy(row["code"][:, :2], (centre / stride - row["cell"]).clamp(0, 1))
            terms["box"] = 2 * (by_centre + (row["code"][:, 2:] - (size / row["prior"]).log()) ** 2)
        elif family == "yolox":
            terms["box"] = 1 - ops.box_iou(box, goal[None]) ** 2
        else:
            loss = ops.generalized_box_iou_loss if "nano" in family else ops.complete_box_iou_loss
            terms["box"] = loss(box, goals, eps=1e-12)
        terms["box"] = terms["box"][others]
        if "nano" in family:
            terms["class"] = terms["class"] * (row["class"].sigmoid() - wanted * iou) ** 2
        if row["code"].shape[1] > 4:
            logits = row["code"].reshape(len(box) * 4, -1)
            centre = (
                self.decoded(row["code"][:, :8] * 0, row["cell"], None, stride)[:, :2] + stride / 2
            )
            distance = torch.cat([centre - goal[:2], goal[2:] - centre], 1).detach() / stride
            distance = distance.flatten().clamp(0, logits.shape[1] - 1.01)
            low = distance.long()
            terms["dfl"] = sum(
                functional.cross_entropy(logits, end, reduction="none") * weight / 4
                for end, weight in ((low, low + 1 - distance), (low + 1, distance - low))
            )
        return {term: loss.sum() for term, loss in terms.items()}


def joined(tables):
    return {key: torch.cat([table[key] for table in tables]) for key in tables[0]}


def export(model, path, inputs=None, **options):
    """By the exporter that most files in use were made with. It keeps the batch norms."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        inputs = inputs or (torch.zeros(1, 3, *SIZE),)
        options = {"do_constant_folding": False, "opset_version": 17} | options
        torch.onnx.export(model, inputs, path, dynamo=False, **options)
    return path


def assert_gradient(table, row, name, gradient):
    """Our six numbers against autograd's gradient, to 1e-4 of its size."""
    g = gradient.double().flatten()
    expected = {"min": g.min(), "max": g.max(), "mean": g.mean(), "std": g.std()}
    expected |= {"l1": g.abs().sum(), "l2": g.norm()}
    for norm, value in expected.items():
        scale = value if norm[0] == "l" else g.abs().max()
        found = table.features[row, table.names.index(f"{name}_{norm}")]
        assert abs(found - value) <= 1e-4 * scale + 1e-7, (row, name, norm, found, value)
