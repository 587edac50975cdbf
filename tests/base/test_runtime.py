"""Running tasks through joblib."""

import time

import joblib

from sk_textgraph._utils.runtime import share_out


def test_results_do_not_pile_up_behind_a_slow_consumer():
    finished = []
    results = share_out(finished.append, [(i,) for i in range(100)], 2)
    next(results)
    time.sleep(0.2)
    assert len(finished) <= 8
    assert len(list(results)) == 99


def test_a_back_end_without_generators_works():
    class ListsOnly(joblib.parallel.ThreadingBackend):
        supports_return_generator = False

    with joblib.parallel_config(ListsOnly()):
        assert list(share_out(abs, [(-i,) for i in range(20)], 2)) == list(range(20))
