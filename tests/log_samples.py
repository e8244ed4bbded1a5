"""Made-up logs and traces with a known routine."""

import random
from datetime import UTC, datetime, timedelta

START = datetime(2024, 5, 1, tzinfo=UTC)
ROUTINE = ["open", "read", "check", "write", "close"]


def line(seconds, message, program="store", process=7, host="web-01"):
    time = START + timedelta(seconds=seconds)
    return f"{time:%Y-%m-%dT%H:%M:%S}Z {host} {program}[{process}]: {message}\n"


def job(seconds, number, size=5000, user="ada", steps=(0, 1, 2, 3)):
    messages = [
        f"Accepted job-{number} for user {user} from 10.0.{number % 200}.9",
        f"Copied files of job-{number} with size {size} in all",
        f"Verified the checksum of job-{number}",
        f"Finished with job-{number}",
    ]
    return [line(seconds + at, messages[step], process=number) for at, step in enumerate(steps)]


def day(number, hours=24, users=("ada", "bob")):
    """A job every five minutes."""
    chance, lines = random.Random(number), []
    for turn in range(hours * 12):
        size, user = chance.randrange(2000, 9000), chance.choice(users)
        lines += job(86_400 * number + 300 * turn, 1000 * (number + 1) + turn, size, user)
    return lines


def traces(amount=300, seed=0):
    """The routine, with one to four reads."""
    chance = random.Random(seed)
    return [
        " ".join(["open", *["read"] * chance.randint(1, 4), *ROUTINE[2:]]) + "\n"
        for _ in range(amount)
    ]


def saved(folder, lines, name="evidence"):
    (path := folder / name).write_text("".join(lines))
    return path
