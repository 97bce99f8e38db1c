title: 10,000 photos of cats and dogs (Kaggle's tongpython/cat-and-dog)
credit: The photos are from Microsoft Research's Asirra set, which Petfinder.com supplied
licence: CC0, as its uploader lists it
format: images
members: (?:training|test)_set/(?P<pet>cat|dog)s/(?P=pet)\.\d+\.jpg  # leaves out 28 stray copies
urls:  # tried in order, after CNNLAB_MIRROR
  - https://www.kaggle.com/api/v1/datasets/download/tongpython/cat-and-dog
  - https://codeload.github.com/Yoyobun1/Dog-cat-image-classification/zip/8782874fbd440e6b6b93c7e56aa8579161f46c79
files:  # name: digest of the images in it
  cat-and-dog.zip: 612c7f6869b55c8c478cee8d7432dfec817e1e8aff09d63e3ae5198e002b3033
