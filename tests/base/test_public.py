"""What tools that read source code find behind the public names."""

import doctest
import inspect
import re

import pytest

import sk_textgraph
from sk_textgraph import baselines

CLASSES = {
    name: getattr(module, name)
    for module in (sk_textgraph, baselines)
    for name in module.__all__
    if inspect.isclass(getattr(module, name))
}
pytestmark = pytest.mark.parametrize("name", CLASSES)


def test_the_source_of_a_public_class_can_be_shown(name):
    assert re.search(rf"class {name}\b", inspect.getsource(CLASSES[name]))


def test_doctest_collects_the_examples_of_a_class_and_of_its_methods(name):
    """It passes over, in silence, whatever claims to be from another module than its file."""
    kind = CLASSES[name]
    ours = [base for base in kind.__mro__ if base.__module__.startswith("sk_textgraph")]
    finder = doctest.DocTestFinder()
    collected = {test.docstring for base in ours for test in finder.find(inspect.getmodule(base))}
    methods = [each for base in ours for each in vars(base).values() if inspect.isroutine(each)]
    examples = {each.__doc__ for each in [kind, *methods] if ">>>" in (each.__doc__ or "")}
    assert kind.__doc__ in examples
    assert examples <= collected
