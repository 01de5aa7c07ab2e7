"""The sizes past which a request is refused."""

DEFINITION_BYTES = 2 * 1024 * 1024
NODES = 10_000
NAME = 200
EXPRESSION = 2_000
ITERATIONS = 250_000  # of all the comprehensions in one expression
COMMENT = 10_000
VALUE_BYTES = 1024 * 1024
RUN_BYTES = 500 * 1024 * 1024  # of the large results of a run and its children
VALUE_DEPTH = 50
ITEMS = 10_000
CHILD_DEPTH = 10
ROUNDS = 100
BULK = 1_000
DURATION_DAYS = 36_500
WORKING_DAYS = 1_000
CONTENDERS = 100  # in one race
FILE_BYTES = 1024 * 1024 * 1024  # the largest `max_size`, and the largest request with files
FILES = 100  # in one field
WORKERS = 1_000
CONCURRENCY = 10_000  # async handlers at once, in one worker
THREADS = 1_000
