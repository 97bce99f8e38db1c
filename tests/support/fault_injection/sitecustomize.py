"""Fault injection for every Python process that has this directory on PYTHONPATH.

Network connections fail. With INJECT_SIGNAL="STAGE SIGNAL", the process group receives SIGNAL
when that DVC stage is about to complete its first output file.
"""

import os
import signal
import socket
import sys


def inject_faults(event, arguments):
    if event == "socket.connect" and arguments[0].family != socket.AF_UNIX:
        # Project.run fails on the word Traceback, even if the caller catches the error.
        print("Traceback: a connection to", arguments[1], flush=True)
        raise OSError("no network")
    stage, _, signal_name = os.environ.get("INJECT_SIGNAL", "").partition(" ")
    is_output = event == "os.rename" and str(arguments[1]).startswith(("artifacts", "metrics"))
    if is_output and stage == os.environ.get("DVC_STAGE"):
        del os.environ["INJECT_SIGNAL"]
        os.killpg(0, signal.Signals[signal_name])


signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits SIG_IGN
sys.addaudithook(inject_faults)
