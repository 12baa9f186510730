"""The papers' results as plain functions, with every constant explicit. See docs/maths.md."""

from ._expansions import *  # noqa: F403
from ._learning import *  # noqa: F403
from ._rates import *  # noqa: F403
from ._validation import *  # noqa: F403
from ._variation import *  # noqa: F403
