"""The shared file system, which may show the login node a node's files late."""

from sgate.protocol.files import list_folder


class Disk:
    def __init__(self, world):
        self._clock, self._weather = world.clock, world.weather
        self._on_their_way = set()
        self._claims_shown_at = {}

    def write(self, path, text):
        self._on_their_way.add(path)
        self._clock.after(self._delay_s(), path.write_text, text)

    def list_on_node(self, folder):
        return [*list_folder(folder), *(path.name for path in self._on_their_way if path.parent == folder)]

    def list_on_login_node(self, folder):
        names = list_folder(folder)
        if "claim" in names:
            if folder not in self._claims_shown_at:
                self._claims_shown_at[folder] = self._clock.now + self._delay_s()
            if self._clock.now < self._claims_shown_at[folder]:
                return []
        return names

    def _delay_s(self):
        return self._weather.seconds(0.5, 12) if self._weather.strikes("late-files", 0.4) else 0
