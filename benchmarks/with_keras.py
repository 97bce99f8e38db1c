"""Keras's `fit` on in-memory arrays, with the backend that KERAS_BACKEND selects."""

import itertools
import time

import keras
import numpy as np
from keras import layers

from benchmarks.work import (
    KOCH,
    RECIPES,
    create_augmenter,
    get_dataset,
    load_koch_pairs,
    load_split,
)


def train_recipe(recipe_name, seeds):
    if recipe_name == "koch":
        return [train_koch(seed) for seed in seeds]
    return [train_classifier(recipe_name, seed) for seed in seeds]


def build_mlp_layers(train_config):
    return [layers.Flatten(), layers.Dense(300, "relu")]


def build_convnet_layers(train_config):
    stack = []
    for out_channels, kernel_size in (32, 7), (16, 5), (8, 2):
        convolution = layers.Conv2D(out_channels, kernel_size, activation="relu")
        stack += [convolution, layers.MaxPooling2D(2)]
    return [*stack, layers.Flatten(), layers.Dense(300, "relu"), layers.Dense(100, "relu")]


def build_lenet5_layers(train_config):
    stack = []
    for out_channels in 6, 16:
        stack.append(layers.Conv2D(out_channels, 5, activation="tanh"))
        if train_config.batchnorm:
            stack.append(layers.BatchNormalization(momentum=0.9))
        stack.append(layers.AveragePooling2D(2))
    return [*stack, layers.Flatten(), layers.Dense(120, "tanh"), layers.Dense(84, "tanh")]


HIDDEN_LAYERS = {
    "mlp": build_mlp_layers,
    "convnet": build_convnet_layers,
    "lenet5": build_lenet5_layers,
}
# The output activation, and the Keras loss.
LOSSES = {
    "sigmoid_mse": ("sigmoid", "mse"),
    "cross_entropy": ("softmax", "categorical_crossentropy"),
}
OPTIMIZERS = {"sgd": keras.optimizers.SGD, "adam": keras.optimizers.Adam}


def build_classifier(inputs, train_config):
    output_activation, loss = LOSSES[train_config.loss]
    model = keras.Sequential(
        [
            keras.Input((inputs.size, inputs.size, inputs.channels)),
            *HIDDEN_LAYERS[train_config.model](train_config),
            layers.Dense(len(inputs.classes), output_activation),
        ]
    )
    optimizer = OPTIMIZERS[train_config.optimizer](train_config.lr)
    model.compile(optimizer, loss, metrics=["categorical_accuracy"])
    return model


def create_epoch_recorder(epochs, metric_name):
    """A callback that appends each epoch's end time and metric to `epochs`."""
    return keras.callbacks.LambdaCallback(
        on_epoch_end=lambda _, logs: epochs.append((time.time(), logs[metric_name]))
    )


def iterate_augmented_batches(recipe_name, seed, targets, batch_size):
    augment_batch = create_augmenter(recipe_name)
    for epoch in itertools.count():
        order = np.random.default_rng(epoch).permutation(len(targets))
        for indices in order.reshape(-1, batch_size):
            yield augment_batch(indices, seed, epoch), targets[indices]


def train_classifier(recipe_name, seed):
    recipe = RECIPES[recipe_name]
    images, labels = load_split(recipe_name, "train")
    test_images, test_labels = load_split(recipe_name, "test")
    keras.utils.set_random_seed(seed)
    model, epochs = build_classifier(get_dataset(recipe_name).inputs, recipe.train_config), []
    targets, batch_size = keras.utils.to_categorical(labels), recipe.train_config.batch_size
    if recipe.policy.transforms:
        fit_options = {
            "x": iterate_augmented_batches(recipe_name, seed, targets, batch_size),
            "steps_per_epoch": len(images) // batch_size,
        }
    else:
        fit_options = {"x": images, "y": targets, "batch_size": batch_size}
    model.fit(
        **fit_options,
        epochs=recipe.train_config.epochs,
        validation_data=(test_images, keras.utils.to_categorical(test_labels)),
        validation_batch_size=recipe.test_batch_size,
        callbacks=[create_epoch_recorder(epochs, "val_categorical_accuracy")],
        verbose=0,
    )
    return epochs


def create_koch_initializers(weight_std):
    normal = keras.initializers.RandomNormal
    return {"kernel_initializer": normal(0, weight_std), "bias_initializer": normal(0.5, 0.01)}


def train_koch(seed):
    *pair_images, is_match = load_koch_pairs(seed)
    keras.utils.set_random_seed(seed)
    stack = []
    for out_channels, kernel_size in (64, 10), (128, 7), (128, 4), (256, 4):
        initializers = create_koch_initializers(0.01)
        convolution = layers.Conv2D(out_channels, kernel_size, activation="relu", **initializers)
        stack += [convolution, layers.MaxPooling2D(2)]
    embedding_layer = layers.Dense(4096, "sigmoid", **create_koch_initializers(0.2))
    encoder = keras.Sequential([*stack[:-1], layers.Flatten(), embedding_layer])
    first, second = (keras.Input((105, 105, 1)) for _ in pair_images)
    output_layer = layers.Dense(1, "sigmoid", **create_koch_initializers(0.2))
    score = output_layer(keras.ops.abs(encoder(first) - encoder(second)))
    model, epochs = keras.Model([first, second], score), []
    optimizer = keras.optimizers.SGD(KOCH.lr, KOCH.momentum)
    model.compile(optimizer, "binary_crossentropy", metrics=["accuracy"])
    recorder = create_epoch_recorder(epochs, "accuracy")
    model.fit(pair_images, is_match, KOCH.batch_size, KOCH.epochs, verbose=0, callbacks=[recorder])
    return epochs
