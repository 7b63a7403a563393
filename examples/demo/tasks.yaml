- name: total
  prompt: In cart.sh, total adds the price and the count. Make it multiply them.
- name: discount
  after: total
  prompt: Add a function `discounted PRICE PERCENT` to cart.sh.
