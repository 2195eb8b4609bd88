"""A replacement for the `time` module, for a camera's module to import."""


class SimulatedTime:
    def __init__(self):
        self.now = 1000.0
        self.epoch = 0.0
        self.sleeps = []
        self.scheduled_actions = []  # (monotonic time, function), in order

    def monotonic(self):
        return self.now

    def time(self):
        return self.epoch + self.now

    def sleep(self, seconds):
        self.sleeps.append(seconds)
        self.now += seconds
        while self.scheduled_actions and self.scheduled_actions[0][0] <= self.now:
            self.scheduled_actions.pop(0)[1]()
