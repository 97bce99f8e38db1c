"""Run Python with the given arguments, and print the peak RSS of its largest process.

A child process inherits its parent's peak RSS, so this wrapper has minimal imports.
"""

import resource
import subprocess
import sys

if __name__ == "__main__":
    subprocess.run([sys.executable, *sys.argv[1:]], check=True)
    print(f"{resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024:,.0f} MB")
