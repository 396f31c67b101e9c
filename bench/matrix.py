"""Times every model and algorithm beside its peers, at several sizes, in both dtypes and on one and two threads.

Each measurement is added to a JSON-lines file as it is made. The report, in Markdown, is of the latest ones in that
file. The exit status is 1 if a program failed or a peer computed something else; a missed target is only listed.
"""

import argparse
import json
import sys
import time
from dataclasses import astuple, replace
from pathlib import Path

import startup
import suite
from launch import BENCH, Result, progress, thread_count
from matrix_plan import PARTS, jobs_of
from matrix_report import problems_of, report, rows_of
from suite import Job, Setup


def read(path: Path) -> list[Result]:
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def key_of(part: str, job: Job) -> str:
    return json.dumps([part, *astuple(job)])


def run(part: str, job: Job, setup: Setup, path: Path) -> None:
    """Adds the job's lines, and then one that says how it ended."""
    start = time.time()
    errors, count = [], 0
    with path.open("a", buffering=1) as file:
        for line in (startup if part == "startup" else suite).measure(job, setup):
            if "error" in line:
                errors.append(f"{line['side']}: {line['error']}")
            else:
                count += 1
                print(json.dumps({"part": part, "threads": job.threads, "run": start} | line), file=file)
        if not count and not errors and job in jobs_of(part, not setup.is_brief):  # --only may find none
            errors.append("no case has these words")
        ending = {"errors": errors, "had_peers": setup.peers_env is not None, "took_s": round(time.time() - start, 1)}
        print(json.dumps({"job": key_of(part, job)} | ending), file=file)


def narrowed(job: Job, word: str | None) -> Job | None:
    """With only the words that hold `word`. A job that runs a whole suite takes it as its word."""
    if word is None:
        return job
    words = (word,) if "" in job.words else tuple(each for each in job.words if word in each)
    return replace(job, words=words) if words else None


def main() -> int:
    parser = argparse.ArgumentParser(prog="./run bench matrix", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--only", metavar="WORD", help="run only the cases whose names hold this")
    parser.add_argument("--threads", type=thread_count, help="run only the cases on this many threads")
    parser.add_argument("--full", action="store_true", help="every size, dtype and thread count, with every peer")
    parser.add_argument("--resume", action="store_true", help="skip the jobs that the file has, unless they failed")
    parser.add_argument("--report", action="store_true", help="measure nothing")
    parser.add_argument("--out", type=Path, default=BENCH.parent / "out/matrix.jsonl", help="the JSON-lines file")
    suite.add_options(parser)
    arguments = parser.parse_intermixed_args()
    for part in arguments.parts:
        if part not in PARTS:
            parser.error(f"there is no part {part!r}; choose from {', '.join(PARTS)}")
    parts = arguments.parts or PARTS
    setup = Setup(arguments.build, None if arguments.no_peers else Setup.peers_env, is_brief=not arguments.full)

    plan = [
        (part, chosen)
        for part in parts
        for job in jobs_of(part, arguments.full)
        if (chosen := narrowed(job, arguments.only)) and arguments.threads in (None, job.threads)
    ]
    if not plan:
        parser.error("no case is among those chosen")
    if not arguments.report:
        arguments.out.parent.mkdir(parents=True, exist_ok=True)
        endings = {line["job"]: line for line in read(arguments.out) if "job" in line and arguments.resume}
        done = {key for key, end in endings.items() if not end["errors"] and (end["had_peers"] or arguments.no_peers)}
        start = time.time()
        for number, (part, job) in enumerate(plan, 1):
            if key_of(part, job) in done:
                continue
            progress(f"[{number}/{len(plan)}, {time.time() - start:.0f} s] {part} on {job.threads}: {job.words[0]}")
            run(part, job, setup, arguments.out)

    lines = read(arguments.out)
    rows = rows_of([line for line in lines if line.get("part") in parts])
    endings = {line["job"]: line for line in lines if "job" in line}
    problems = problems_of(rows) + [
        f"{part} on {job.threads} ({job.words[0]}), {error}"
        for part, job in plan
        for error in endings.get(key_of(part, job), {}).get("errors", [])
    ]
    if missing := [part for part, job in plan if key_of(part, job) not in endings]:
        problems.append(f"{len(missing)} of {len(plan)} jobs have not run, in {', '.join(dict.fromkeys(missing))}")
    print(report(rows, problems))
    return int(bool(problems))


if __name__ == "__main__":
    sys.exit(main())
