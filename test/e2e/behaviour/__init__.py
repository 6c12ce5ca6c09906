"""How pods behave, seen only through the API server and kubectl.

The same cases run on Minion and, with --node=kubelet or --full, on the stock kubelet. A case is a
test function that takes `case`. Cases mostly wait, so they run side by side on one node, each in a
namespace of its own, and can take no other fixture.
"""

import pytest

pytest.register_assert_rewrite("behaviour.case")
