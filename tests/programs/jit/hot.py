import time


def hot():
    total = 0
    for number in range(200000):
        total += number * number
    return total


def outer():
    while time.process_time() < 0.5:
        hot()


outer()
