import torch

from uq_perception.features.statistics import spread


def test_equal_values_have_exactly_their_value_as_mean_and_no_std():
    value = torch.rand(200, 1, 1, generator=torch.manual_seed(0))
    valid = torch.arange(9) <= torch.arange(200)[:, None] % 9
    table = spread(value.expand(-1, 9, -1).where(valid[..., None], torch.nan), valid)
    assert torch.equal(table, torch.cat([value[:, 0].expand(-1, 3), torch.zeros(200, 1)], 1))
