import numpy as np

from activeloc.tracking import coarse_to_fine


def test_finds_a_boundary_with_few_views(world):
    plan, tried = world.plan, []
    places = plan.centres(plan.sites(0.4))
    middle = np.median(places, axis=0)

    def fails(place, site, heading):
        assert (place == places[site]).all()
        tried.append((site, heading))
        return place[heading] > middle[heading]

    found = coarse_to_fine.by_view(plan, 0.4, 2, fails)
    assert (found == (places > middle)).mean() > 0.97
    assert len(set(tried)) == len(tried) < 0.4 * found.size


def test_a_wide_spacing_tries_every_view(world):
    found = coarse_to_fine.by_view(world.plan, 1.2, 3, lambda place, site, _: site % 3 == 0)
    assert (found.T == (np.arange(len(found)) % 3 == 0)).all()
