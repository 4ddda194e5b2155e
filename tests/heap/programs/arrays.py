import threading

import numpy


def make_kept():
    return numpy.empty(3_000_000)  # kept


def make_dropped():
    return numpy.empty(5_000_000).size  # dropped


def in_thread(arrays):
    arrays.append(numpy.empty(1_000_000))


arrays = [make_kept()]
make_dropped()
thread = threading.Thread(target=in_thread, args=[arrays])
thread.start()
thread.join()
