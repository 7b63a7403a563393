def average_price(prices: list[float]) -> float:
    return sum(prices) / len(prices)
