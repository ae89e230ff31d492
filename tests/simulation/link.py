"""The transport to the simulated cluster. Files are real, and so are the functions that work on them."""

from sgate.cluster.transport.interface import NoAnswer
from sgate.host import commands, workdir
from tests.simulation.commands import Commands


class Killed(BaseException):
    """kill -9: none of the engine's handlers catches it."""


class Link:
    def __init__(self, world):
        self._world, self._clock, self._weather = world, world.clock, world.weather
        self._commands = Commands(world)

    def call(self, function, *args, **kwargs):
        self._cross()
        if function is commands.run:
            answer = self._commands.run(args[0])
            self._clock.note(f"> {args[0][0]} {answer.error_text if answer.returncode else ''}")
        elif function is workdir.install_runner:  # compiling it takes longer than a whole history
            answer = args[0].runners / "runner.pyz"
        else:
            answer = function(*args, **kwargs)
        self._cross()
        for job in self._commands.shown if function is commands.run else ():
            job.seen = True
        return answer

    def close(self):
        pass

    def _cross(self):
        """One way, there or back."""
        self._world.maybe_crash()
        late = self._weather.strikes("late-answer", 0.02)
        self._clock.sleep(self._weather.seconds(1, 25) if late else 0.01)
        if self._weather.is_down("link") or self._weather.strikes("lost-answer", 0.02):
            raise NoAnswer("the link to the login node was lost")
