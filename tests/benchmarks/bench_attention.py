"""One detector-token network against six stock PyTorch networks of the ALICE paper's size."""

import numpy as np
import torch
from timing import report, timed
from torch import nn

import hepnb
from hepnb.data.o2 import COLUMNS
from hepnb.detectors.alice import TARGETS
from hepnb.evaluate.species import best_f1

ROWS, EPOCHS = 30_000, 4


def two_layers(inputs, hidden, outputs):
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))


class Stock(nn.Module):
    def __init__(self):
        super().__init__()
        layer = nn.TransformerEncoderLayer(32, 2, 128, batch_first=True)
        self.embed, self.encoder = two_layers(20, 128, 32), nn.TransformerEncoder(layer, 2)
        self.pool, self.head = two_layers(32, 64, 32), two_layers(32, 64, 1)

    def forward(self, x):
        """A batch has one missing pattern, as in the authors' code, and so needs no mask."""
        there = ~x[0].isnan()
        index = torch.eye(19)[there].expand(len(x), -1, -1)
        tokens = self.encoder(self.embed(torch.cat([index, x[:, there, None]], dim=2)))
        return self.head((self.pool(tokens).softmax(1) * tokens).sum(1))[:, 0]


def batches(x, size):
    pattern = x.isnan().long() @ 2 ** torch.arange(19)
    own = [(pattern == each).nonzero()[:, 0] for each in pattern.unique()]
    return [part for rows in own for part in rows[torch.randperm(len(rows))].split(size)]


def train_stock(x, y):
    network = Stock()
    # Ten times the paper's rate, which in so few epochs would learn far less.
    optimiser = torch.optim.Adam(network.parameters(), 2e-3)
    for _ in range(EPOCHS):
        parts = batches(x, 512)
        for rows in (parts[i] for i in torch.randperm(len(parts))):
            optimiser.zero_grad()
            nn.functional.binary_cross_entropy_with_logits(network(x[rows]), y[rows]).backward()
            optimiser.step()
    return network.eval()


@torch.inference_mode()
def stock_scores(network, x, size=512):
    scores = torch.empty(len(x))
    for rows in batches(x, size):
        scores[rows] = network(x[rows])
    return scores.numpy()


def mean_f1(scores):
    pairs = zip(TARGETS, scores, strict=True)
    return np.mean([best_f1(test.label == code, s, np.ones(len(s)))[1] for code, s in pairs])


torch.manual_seed(0)
train, test = hepnb.simulate("alice", ROWS, seed=1), hepnb.simulate("alice", 60_000, seed=2)
mean, spread = train[COLUMNS].mean(), train[COLUMNS].std().replace(0, 1)
x, x_test = (torch.tensor(((t[COLUMNS] - mean) / spread).to_numpy("f")) for t in (train, test))
wanted = [torch.tensor((train.label == code).to_numpy("f")) for code in TARGETS]

stock, theirs = timed(lambda: [train_stock(x, y) for y in wanted])
label = train.label.where(train.label.isin(TARGETS), 0)
model, ours = timed(lambda: hepnb.AttentionClassifier(epochs=EPOCHS).fit(train[COLUMNS], label))
chances, scoring = timed(lambda: model.predict_proba(test[COLUMNS]))
their_f1 = mean_f1([stock_scores(network, x_test) for network in stock])
our_f1 = mean_f1(chances[:, np.searchsorted(model.classes_, TARGETS)].T)
report("attention, training", theirs, ours, f"mean F1 {their_f1:.3f} and {our_f1:.3f}")
one = min(timed(lambda n=n: stock_scores(stock[0], x_test, n))[1] for n in (256, 1024, 4096))
report("attention, inference", one, scoring, "one species against all six")
