title: Omniglot, with its 20 one-shot runs; and 2,000 of MNIST's test digits to transfer to
credit: Brenden Lake, Ruslan Salakhutdinov and Joshua Tenenbaum; for the digits, see data/mnist
licence: MIT
format: omniglot
members: images_(?:background|evaluation)/[^/]+/character\d+/\d+_\d+\.png
listed_by: path
urls:  # tried in order, after CNNLAB_MIRROR
  - https://raw.githubusercontent.com/brendenlake/omniglot/057f034baf2ecb8530bc5710e5a23584d2a519cc/python/
  - https://raw.githubusercontent.com/brendenlake/omniglot/057f034baf2ecb8530bc5710e5a23584d2a519cc/python/one-shot-classification/
files:  # name: SHA-256, or the digest of the images in it
  images_background.zip:
    - ad41ab679c8b5d90b271ef46be6987cc81211774a695c29dcc5367b2b26ee640
    - deaa02f758afda524b3a045c7af40311f2d9ded3e2a39f715ece8470d474bc6a
  images_evaluation.zip:
    - 1f61a8f3366785b057fc117d9228e78a16e3d976c8953b2a10fcc74cf0609cee
    - 3d5e035f27423c362bf9a181af649b43cda64c1008f842177ddc5203269c901e
  all_runs.zip: 437c1eeab0af8484112e1b4cc0f3d541ec727f7c47b9b202da738af9dfd6c325
