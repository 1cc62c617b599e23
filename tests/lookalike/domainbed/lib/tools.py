class Smoothed:
    def __init__(self):
        self.memory = {}

    def __call__(self, value):
        self.memory["mean"] = (self.memory.get("mean", 0) + value.detach()) / 2
        return self.memory["mean"]
