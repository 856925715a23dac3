# @package _global_
name: timit_landmarks
title: Landmark detection
kind: landmarks
