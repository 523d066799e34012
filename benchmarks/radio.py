"""Simulated links with a known channel, and how well a filter undoes one."""

import numpy as np


def symbols(random, kind, shape):
    """White sources of unit power. `bpsk` is complex, and `pam2` is its real form."""
    if kind == "laplace":
        return random.laplace(size=shape) / np.sqrt(2)
    if kind in ("bpsk", "pam2"):
        return random.choice([-1.0, 1.0], shape).astype(complex if kind == "bpsk" else float)
    levels = {"qpsk": np.array([-1, 1]), "16qam": np.array([-3, -1, 1, 3])}[kind]
    return (random.choice(levels, shape) + 1j * random.choice(levels, shape)) / np.sqrt(
        2 * np.mean(levels**2)
    )


def gaussian(random, shape, iq):
    return random.normal(size=(*shape, 2)) @ [1, 1j] / np.sqrt(2) if iq else random.normal(size=shape)


def cascade(after, before):
    """The product of two (taps, outputs, inputs) filters."""
    product = np.zeros(
        (len(after) + len(before) - 1, after.shape[1], before.shape[2]), (after[0] @ before[0]).dtype
    )
    for lag, tap in enumerate(before):
        product[lag : lag + len(after)] += after @ tap
    return product


def through(filters, x):
    """y(t) = Σₚ filters[p] x(t − p)."""
    return cascade(x[:, None], filters.transpose(0, 2, 1))[: len(x), 0]


def standard_channel(random, size, iq):
    """U₀ diag(1 + a z⁻¹) U₁ diag(b + z⁻¹) U₂, with random unitary U and |a| = |b| = 0.5."""
    u0, u1, u2 = (np.linalg.qr(gaussian(random, (size, size), iq))[0] for _ in range(3))
    a, b = (np.diag(0.5 * np.sign(gaussian(random, (size,), iq))) for _ in range(2))
    return cascade(np.array([u0 @ u1, u0 @ a @ u1]), np.array([b @ u2, u2]))


def gaussian_channel(random, size, iq):
    return gaussian(random, (3, size, size), iq) / np.sqrt(3 * size)


def noisy(random, x, snr_db=30):
    return x + gaussian(random, x.shape, np.iscomplexobj(x)) * np.sqrt(
        np.mean(abs(x) ** 2) / 10 ** (snr_db / 10)
    )


def link(seed, rows, size=2, kind="qpsk", channel=standard_channel, snr_db=30):
    """Received rows, the channel, and the symbols sent."""
    random = np.random.default_rng(seed)
    taps = channel(random, size, kind not in ("laplace", "pam2"))
    sent = symbols(random, kind, (rows, size))
    return noisy(random, through(taps, sent), snr_db), taps, sent


def shaped_link(seed, count, size=2, drift=50e-6, carrier=0.01, roll_off=0.25, snr_db=30):
    """QPSK in root-raised-cosine pulses at two samples a symbol, with timing, clock and carrier offsets."""
    random, reach = np.random.default_rng(seed), 12
    taps, sent = standard_channel(random, size, True), symbols(random, "qpsk", (count + 100, size))
    mixed, times = through(taps, sent), np.arange(2 * count) / 2 * (1 + drift) + random.uniform(0.01, 0.99)
    x = np.zeros((len(times), size), complex)
    for lag in range(-reach, reach + 1):
        index = times.astype(int) + lag
        t = times - index + 1e-9
        pulse = np.sin(np.pi * t * (1 - roll_off)) + 4 * roll_off * t * np.cos(np.pi * t * (1 + roll_off))
        x += (pulse / (np.pi * t * (1 - (4 * roll_off * t) ** 2)) * (index >= 0))[:, None] * mixed[index]
    turned = x * np.exp(2j * np.pi * carrier * np.arange(len(x)) / 2)[:, None]
    return noisy(random, turned, snr_db), sent


def strongest(filters, channel):
    """The source that dominates each output."""
    return (abs(cascade(filters, channel)) ** 2).max(axis=0).argmax(axis=1).tolist()


def isi(filters, channel):
    """dB of all other taps and sources in each output, averaged; infinite if two outputs share a source."""
    if len(set(strongest(filters, channel))) < filters.shape[1]:
        return np.inf
    power = abs(cascade(filters, channel)) ** 2
    return 10 * np.log10(np.mean(power.sum(axis=(0, 2)) / power.max(axis=(0, 2)) - 1))


def mmse_filters(channel, taps, snr_db=30):
    """The equaliser of least mean squared error for a known channel, at each source's best delay."""
    size = channel.shape[1]
    responses = cascade(np.eye(taps * size).reshape(-1, taps, size).transpose(1, 0, 2), channel)
    matrix = responses.transpose(1, 0, 2).reshape(taps * size, -1)
    noise = np.sum(abs(channel) ** 2) / size / 10 ** (snr_db / 10)
    fits = np.linalg.solve(matrix @ matrix.conj().T + noise * np.eye(len(matrix)), matrix).conj().T
    delays = np.einsum("dk,kd->d", fits, matrix).real.reshape(-1, size).argmax(axis=0)
    return fits[delays * size + np.arange(size)].reshape(size, taps, size).transpose(1, 0, 2)


def evm(y, sent, carrier=0.01, last=10_000, piece=500):
    """dB of error over the last symbols, given each output's source, delay, and a complex gain a piece."""
    times, errors, sources = np.arange(len(y) - last, len(y)), [], set()
    for output in (y[times] * np.exp(-2j * np.pi * carrier * times)[:, None]).T:
        fits = {
            (lag, j): abs(np.vdot(sent[times[:piece] + lag, j], output[:piece]))
            for lag in range(-64, 64)
            for j in range(sent.shape[1])
        }
        lag, j = max(fits, key=fits.get)
        got, wanted = output.reshape(-1, piece), sent[times + lag, j].reshape(-1, piece)
        gains = (got * wanted.conj()).mean(axis=1, keepdims=True)
        errors.append(np.mean(abs(got / gains - wanted) ** 2))
        sources.add(j)
    return 10 * np.log10(np.mean(errors)) if len(sources) == y.shape[1] else np.inf
