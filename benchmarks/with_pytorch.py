"""Eager PyTorch on in-memory tensors, without a DataLoader, checkpoints or logging."""

import multiprocessing
import time

import torch
from torch import nn
from torch.nn import functional as F

from benchmarks.work import (
    KOCH,
    RECIPES,
    create_augmenter,
    get_dataset,
    load_koch_pairs,
    load_split,
)
from cnnlab.models.build import build_network

# The output activation, the conversion of labels to targets, and the loss function.
LOSSES = {
    "sigmoid_mse": ([nn.Sigmoid()], lambda labels: F.one_hot(labels).float(), F.mse_loss),
    "cross_entropy": ([], lambda labels: labels, F.cross_entropy),
}
OPTIMIZERS = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam}


def train_recipe(recipe_name, seeds):
    if recipe_name == "koch":
        return [train_koch(seed) for seed in seeds]
    return [train_classifier(recipe_name, seed) for seed in seeds]


def train_per_core(recipe_name, seeds):
    context, core_count = multiprocessing.get_context("spawn"), torch.get_num_threads()
    with context.Pool(min(core_count, len(seeds)), torch.set_num_threads, (1,)) as pool:
        return pool.starmap(train_classifier, [(recipe_name, seed) for seed in seeds], chunksize=1)


def load_tensors(recipe_name, split):
    images, labels = load_split(recipe_name, split)
    return to_channels_first(images), torch.tensor(labels)


def to_channels_first(images):
    """Through a flat view, because `contiguous` leaves grayscale images marked channels-last."""
    permuted = torch.from_numpy(images).permute(0, 3, 1, 2)
    return permuted.flatten().view(permuted.shape)


def move_relu_before_pool(network):
    """The published order. cnnlab pools first, which is equivalent and faster."""
    for block in network:
        match list(block.children()):
            case [nn.Conv2d(), nn.MaxPool2d() as pool, nn.ReLU() as relu, *_]:
                block[1], block[2] = relu, pool
    return network


def train_classifier(recipe_name, seed):
    recipe = RECIPES[recipe_name]
    train_config = recipe.train_config
    images, labels = load_tensors(recipe_name, "train")
    test_images, test_labels = load_tensors(recipe_name, "test")
    torch.manual_seed(seed)
    network = move_relu_before_pool(build_network(get_dataset(recipe_name).inputs, train_config))
    output_layers, encode_labels, compute_loss = LOSSES[train_config.loss]
    network.extend(output_layers)
    optimizer = OPTIMIZERS[train_config.optimizer](network.parameters(), train_config.lr)
    augment_batch = create_augmenter(recipe_name) if recipe.policy.transforms else None

    targets, epochs = encode_labels(labels), []
    for epoch in range(train_config.epochs):
        network.train()
        for indices in torch.randperm(len(images)).split(train_config.batch_size):
            optimizer.zero_grad()
            if augment_batch:
                batch = to_channels_first(augment_batch(indices.numpy(), seed, epoch))
            else:
                batch = images[indices]
            compute_loss(network(batch), targets[indices]).backward()
            optimizer.step()
        network.eval()
        with torch.no_grad():
            test_batches = test_images.split(recipe.test_batch_size)
            predictions = torch.cat([network(batch).argmax(1) for batch in test_batches])
        epochs.append((time.time(), (predictions == test_labels).float().mean().item()))
    return epochs


def train_koch(seed):
    *pair_images, is_match = load_koch_pairs(seed)
    pair_images, is_match = [*map(to_channels_first, pair_images)], torch.from_numpy(is_match)
    torch.manual_seed(seed)
    network = move_relu_before_pool(build_network(get_dataset("koch").inputs, KOCH))
    optimizer, epochs = torch.optim.SGD(network.parameters(), KOCH.lr, KOCH.momentum), []
    for _ in range(KOCH.epochs):
        correct_count = 0
        for indices in torch.randperm(len(is_match)).split(KOCH.batch_size):
            optimizer.zero_grad()
            embeddings = [network[1:](images[indices]) for images in pair_images]
            logits = network.output[0].compute_logits(*embeddings)
            F.binary_cross_entropy_with_logits(logits, is_match[indices]).backward()
            optimizer.step()
            correct_count += ((logits > 0) == is_match[indices]).sum().item()
        epochs.append((time.time(), correct_count / len(is_match)))
    return epochs
