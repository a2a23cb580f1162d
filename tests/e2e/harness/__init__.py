"""What end-to-end tests are written with: the program under test, test programs, and machines to run them on.

The fixtures that hand these out are in conftest.py.
"""

import pytest

pytest.register_assert_rewrite("harness.known_split", "harness.runner", "harness.sandbox", "harness.terminal")
