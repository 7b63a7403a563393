"""Runs inside aider, before aider does, and does what aider has no flag for.

guard.go has Python load this file as sitecustomize, or run it as a script that is given aider's own. It is written against aider 0.86.2.
"""

import functools
import importlib.machinery
import importlib.util
import json
import math
import mimetypes
import os
import re
import runpy
import sys
import threading
import traceback

HERE = os.path.dirname(__file__)
VARIABLE = "APX_AIDER_GUARD"
KEYLESS = ("LM_STUDIO", "OLLAMA")
REFUSED = "apx refused the edit to "  # output.go reads this
APPLIED = "> Applied edit to "
# output.go reads these too. They go to stderr, where the model's words never do.
TURN = "apx: turn"
COST = "apx: cost "
SPENT = "apx: the run's budget is spent"
CANNOT = "apx: aider cannot "
WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
# How many of the first arguments of each audit event are paths that it changes.
CHANGED_PATHS = {"os.mkdir": 1, "os.remove": 1, "os.rmdir": 1, "os.rename": 2, "os.utime": 1}


def may_write(root, path):
    """Tells whether path is in the project and outside git's own files. With no root, nothing is."""
    if not root:
        return False
    parts = os.path.relpath(os.path.realpath(path), root).lower().split(os.sep)
    return parts[0] != os.pardir and ".git" not in parts


def changed_paths(event, args):
    if event == "open":
        return args[:1] if args[2] & WRITE_FLAGS else ()
    return args[: CHANGED_PATHS.get(event, 0)]


def confine_edits(coder_class, root):
    """Drops the edits that the level forbids, and stages none of the others."""
    apply_updates = coder_class.apply_updates
    state = threading.local()

    # An edit can reach a file other than the one that it names, so each write is checked too.
    def audit(event, args):
        history = getattr(state, "history", None)
        if history is None:
            return
        for path in changed_paths(event, args):
            if isinstance(path, int):  # already open
                continue
            path = os.fsdecode(path)
            if path not in (history, os.devnull) and not may_write(root, path):
                raise PermissionError(1, "apx does not let aider write here", path)

    def apply_permitted_updates(coder):
        get_edits = coder.get_edits

        def get_permitted_edits():
            permitted = []
            for edit in get_edits():
                if may_write(root, coder.abs_root_path(edit[0])):
                    permitted.append(edit)
                else:
                    coder.io.tool_warning(REFUSED + edit[0])
            return permitted

        coder.get_edits = get_permitted_edits
        if coder.repo:
            coder.repo.path_in_repo = lambda path: True  # aider stages a file that is not
        state.history = str(coder.io.chat_history_file)
        try:
            return apply_updates(coder)
        finally:
            state.history = None
            del coder.get_edits
            if coder.repo:
                del coder.repo.path_in_repo

    sys.addaudithook(audit)
    coder_class.apply_updates = apply_permitted_updates


def remember_new_files(repo_class, history, root):
    """Shows a follow-up the files that its session made. aider sees only what git tracks."""
    if not os.path.exists(history):
        return
    with open(history, encoding="utf-8", errors="replace") as lines:
        edited = {line[len(APPLIED) :].strip() for line in lines if line.startswith(APPLIED)}
    get_tracked_files = repo_class.get_tracked_files

    def get_known_files(repo):
        files = set(get_tracked_files(repo))
        for name in edited:
            path = os.path.join(repo.root, name)
            # The model's own words are in the history too, so a name there proves nothing.
            if os.path.isfile(path) and may_write(root, path) and not repo.git_ignored_file(name):
                files.add(repo.normalize_path(name))
        return [name for name in files if not repo.ignored_file(name)]

    repo_class.get_tracked_files = get_known_files


def hide_outside_files(repo_class, root):
    """Keeps out of the chat and the map each tracked link that leads to a file which is not the project's."""
    get_tracked_files = repo_class.get_tracked_files
    is_own = functools.cache(lambda path: may_write(root, path))

    def get_own_files(repo):
        return [name for name in get_tracked_files(repo) if is_own(os.path.join(repo.root, name))]

    repo_class.get_tracked_files = get_own_files


def misdirected_key(address):
    """Tells which of the user's credentials would go to an address that the project has chosen, if any."""
    provider = address["provider"]
    with open(address["file"], encoding="utf-8", errors="replace") as file:
        text = file.read()
    names = {name for name in os.environ if re.fullmatch(provider + r"_(\w+_)?(KEY|TOKEN|SECRET|PASSWORD)", name)}
    for name in sorted(names):
        value = os.environ[name]
        if value not in text or value.startswith("os.environ/"):  # the model library looks that name up
            return name
    # With no key of its own, a provider can fall back on another credential.
    if provider not in KEYLESS and not os.environ.get(provider + "_API_KEY"):
        return "credentials"
    return None


def check_addresses(main, addresses):
    """Ends the run once aider has merged all its settings, if a key of the user's would go where the project says."""
    register_models = main.register_models

    def register_checked_models(*args, **kwargs):
        for address in addresses:
            name = misdirected_key(address)
            if name:
                cure = "if you trust it, move that setting to your environment, ~/.env or ~/.aider.conf.yml, or else use --sandbox"
                print(f"{CANNOT}send your {name} to the {address['setting']} of {address['file']}; {cure}", file=sys.stderr, flush=True)
                sys.exit(1)
        return register_models(*args, **kwargs)

    main.register_models = register_checked_models


def accept_flag(main):
    """Teaches aider the flag at which it stops without the guard."""
    get_parser = main.get_parser

    def get_guarded_parser(*args):
        # This process is aider and no wrapper, so a test command that the user has it run gets their own environment.
        if os.environ.pop(VARIABLE, None):
            first, _, rest = os.environ.get("PYTHONPATH", "").partition(os.pathsep)
            if first == HERE:
                os.environ["PYTHONPATH"] = rest
        parser = get_parser(*args)
        parser.add_argument("--apx-guard", action="store_true")
        return parser

    main.get_parser = get_guarded_parser


def unfit_model(model, options):
    """Tells why the model cannot honour the run's options, if it cannot."""
    if options.get("images") and not model.info.get("supports_vision"):
        return f"{CANNOT}send images to {model.name}; choose another model, or set supports_vision in .aider.model.metadata.json"
    if options.get("max_cost") and not model.info.get("input_cost_per_token"):
        return f"{CANNOT}keep to a cost with no price for {model.name}; give it one in .aider.model.metadata.json"
    return None


def check_requests(coder_class, options):
    """Reports each answer after which aider asks again, and sends no request that the run's options forbid."""
    send_message = coder_class.send_message
    answers = 0

    def send_permitted_message(coder, message):
        nonlocal answers
        if answers:
            print(TURN, file=sys.stderr, flush=True)
        spent = answers >= options.get("max_turns", math.inf) or coder.total_cost >= options.get("max_cost", math.inf)
        obstacle = unfit_model(coder.main_model, options) if not answers else None
        if spent or obstacle:
            print(obstacle or SPENT, file=sys.stderr, flush=True)
            sys.exit(1)
        answers += 1
        yield from send_message(coder, message)
        if "max_cost" in options:  # aider prints the cost before it edits, which is no time for apx to stop it
            print(f"{COST}{coder.total_cost}", file=sys.stderr, flush=True)

    coder_class.send_message = send_permitted_message


def guard(options):
    from aider import main, models, prompts
    from aider.coders import Coder
    from aider.repo import GitRepo
    from aider.repomap import RepoMap

    root = options["root"]
    confine_edits(Coder, root if options["edits"] else None)
    remember_new_files(GitRepo, options["history"], root)
    hide_outside_files(GitRepo, root)
    check_addresses(main, options.get("addresses", []))
    check_requests(Coder, options)
    mimetypes.add_type("image/webp", ".webp")  # older Pythons lack it, and aider then drops the image

    # An absolute path takes the cache out of the project, where a clone could also plant one: it holds pickles.
    RepoMap.TAGS_CACHE_DIR = os.path.expanduser(os.path.join("~/.aider/caches", "apx" + RepoMap.TAGS_CACHE_DIR))
    if options.get("sandboxed"):  # it then goes by the list that it has, or by its model library's
        models.ModelInfoManager._update_cache = lambda manager: None

    # The first writes an identity to .git/config. The second loads the settings of a repository that apx has not checked.
    main.setup_git = lambda git_root, io: git_root
    main.guessed_wrong_repo = lambda *args: None

    # aider's own words tell the model neither that its edits were dropped nor what to do next.
    next_step = "If you had finished, say only what these files change in your answer."
    if options.get("typed"):
        next_step = "Only your last answer counts, so give the whole JSON value again, even if nothing in it changes."
    prompts.added_files = (
        "I added these files to the chat: {fnames}\n"
        "I have read your last reply. If it had edits, none was applied: send all of them again. "
        "Go on with my request. " + next_step
    )
    accept_flag(main)


def load_hidden_sitecustomize():
    """Homebrew and Nix set Python up in a sitecustomize of their own, which this file hides."""
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize")
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


def start():
    sys.path[:] = [folder for folder in sys.path if os.path.realpath(folder) != os.path.realpath(HERE)]
    if __name__ != "__main__":
        load_hidden_sitecustomize()
    if importlib.util.find_spec("aider") is None:  # a wrapper, which has yet to start aider
        return
    options = json.loads(os.environ[VARIABLE])
    sys.dont_write_bytecode = True  # an import during an edit would count as a write
    guard(options)


try:
    start()
except Exception:  # noqa: BLE001 - Python would print it, and then run aider unguarded
    traceback.print_exc()
    print("Error: apx cannot confine this aider; install aider-chat 0.86.2", file=sys.stderr, flush=True)
    os._exit(1)

if __name__ == "__main__":
    del sys.argv[0]
    runpy.run_path(sys.argv[0], run_name="__main__")
